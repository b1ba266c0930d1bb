# shellcheck shell=bash
# In ~/.bashrc:  source <(trainhost completion bash)
_trainhost() {
  local line=${COMP_LINE:0:COMP_POINT} candidate
  # Bash starts a new word after "=", so its word, $2, may be only the end of ours.
  local word=${line##* }
  local known=${word%"$2"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    if [[ $candidate == :files ]]; then
      compopt -o filenames 2>/dev/null
      while IFS= read -r candidate; do COMPREPLY+=("$candidate"); done < <(compgen -f -- "$2")
    else
      [[ $candidate != *= ]] || compopt -o nospace 2>/dev/null
      COMPREPLY+=("${candidate#"$known"}")
    fi
  done < <("${1/#\~/$HOME}" complete-line "$line" 2>/dev/null)
}
complete -F _trainhost trainhost
