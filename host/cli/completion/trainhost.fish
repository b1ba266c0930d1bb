# trainhost completion fish > ~/.config/fish/completions/trainhost.fish
function __trainhost_complete
    set -l before (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    for candidate in ($before[1] complete-line "$before $word" 2>/dev/null)
        if test "$candidate" = :files
            # What fish offers for a command that it does not know.
            complete --do-complete "__trainhost_files $word"
        else
            echo $candidate
        end
    end
end
complete --command trainhost --no-files --arguments '(__trainhost_complete)'
