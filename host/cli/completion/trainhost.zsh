# In ~/.zshrc, after compinit:  source <(trainhost completion zsh)
_trainhost() {
  local -a found
  found=(${(f)"$(${~words[1]} complete-line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  compadd -S '' -- ${(M)found:#*=}
  compadd -- ${${found:#*=}:#:files}
  if (( ${found[(I):files]} )); then
    compset -P '*.*='
    _files
  fi
}
compdef _trainhost trainhost
