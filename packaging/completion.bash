complete -o default -C colcache-mount colcache-mount
