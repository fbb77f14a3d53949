package main

import "github.com/urfave/cli/v2"

// commands lists the commands in the order that help shows them.
func commands() []*cli.Command {
	return []*cli.Command{
		// Each command lives in the file of its name.
		validateCommand(),
		seedCommand(),
		initCommand(),
		doctorCommand(),
		lockCommand(),
		buildCommand(),
		verifyCommand(),
		diffCommand(),
		cacheCommand(),
		explainCommand(),
		bundleCommand(),
		keygenCommand(),
		fleetCommand(),
		deployCommand(),
		rolloutCommand(),
		serveCommand(),
		statusCommand(),
		customizeCommand(),
		inspectCommand(),
		runCommand(),
		labCommand(),
		schemaCommand(),
		completionCommand(),
	}
}
