package main

import (
	"fmt"
	"maps"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Run prints a script that has the shell ask this program for completions.
func (c *completionCommand) Run() error {
	const register = "complete -o default -C %[1]s %[1]s\n"
	script := map[string]string{
		"bash": register,
		"zsh":  "autoload -U +X bashcompinit && bashcompinit\n" + register,
		"fish": "complete -c %[1]s -a '(env COMP_LINE=(commandline -cp) %[1]s)'\n",
	}[c.Shell]
	_, err := fmt.Printf(script, programName)
	return err
}

// completeWord answers the shell, if it was the shell that started this process.
func completeWord(parser *kong.Kong) (asked bool, err error) {
	command, err := kongplete.Command(parser)
	if err != nil {
		return false, err
	}
	command.Flags = maps.Clone(command.Sub["mount"].GlobalFlags)
	return complete.New(programName, command).Complete(), nil
}
