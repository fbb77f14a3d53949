package cloudconfig

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// runCommands runs the items of bootcmd or runcmd as cloud-init does: as one
// shell script, which goes on after a failure and has the status of its last line.
func (s *step) runCommands(ctx context.Context, key string, commands []userdata.Command, limit time.Duration) {
	if len(commands) == 0 {
		return
	}
	script := []byte("#!/bin/sh\n")
	for _, command := range commands {
		words := make([]string, len(command.Args))
		for i, arg := range command.Args {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		script = append(script, command.Shell+strings.Join(words, " ")+"\n"...)
	}
	s.runScript(ctx, key, script, limit)
}

func (s *step) runScripts(ctx context.Context, limit time.Duration) {
	for i, script := range s.config.Scripts {
		s.runScript(ctx, fmt.Sprintf("script-%d", i+1), script.Body, limit)
	}
}

func (s *step) runScript(ctx context.Context, name string, body []byte, limit time.Duration) {
	path := s.path(workDir + "/" + name)
	err := s.makeWorkDir()
	if err == nil {
		err = writeExecutable(path, body)
	}
	if err == nil {
		err = s.run(ctx, name, limit, Command{Args: []string{path}})
	}
	_ = os.Remove(path) // it may hold secrets
	s.report(code.CommandFailed, "finish the commands of user-data", err)
}

// writeExecutable keeps other goroutines from forking meanwhile: a child that
// held the file open would make running it fail with "text file busy".
func writeExecutable(path string, body []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, body, 0o700)
}
