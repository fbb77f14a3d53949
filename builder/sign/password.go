package sign

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

// PasswordVariable is the environment variable that holds a key's password.
const PasswordVariable = "ROUTERD_ISO_KEY_PASSWORD"

// Prompt returns a key's password from PasswordVariable, else from the terminal.
func Prompt() (string, error) {
	if password, ok := os.LookupEnv(PasswordVariable); ok {
		return password, nil
	}
	return ask("Password of the signing key: ")
}

// PromptNew is Prompt for a new key: it asks twice, and takes no empty password.
func PromptNew() (string, error) {
	password, ok := os.LookupEnv(PasswordVariable)
	if !ok {
		var err error
		if password, err = ask("Password for the new key: "); err != nil {
			return "", err
		}
		if again, err := ask("The same again: "); err != nil {
			return "", err
		} else if again != password {
			return "", errors.New("the two passwords differ")
		}
	}
	if password == "" {
		return "", errors.New("the password is empty")
	}
	return password, nil
}

func ask(question string) (string, error) {
	fd := int(os.Stdin.Fd())
	saved, err := term.GetState(fd)
	if err != nil {
		return "", errors.New("it needs a password, and there is no terminal to ask on; set " + PasswordVariable)
	}
	// Ctrl-C does not end a read, and must not leave the terminal without echo.
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupt)

	fmt.Fprint(os.Stderr, question)
	defer fmt.Fprintln(os.Stderr)
	var password []byte
	done := make(chan error, 1)
	go func() {
		var err error
		password, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return string(password), err
	case <-interrupt:
		return "", errors.Join(errors.New("interrupted"), term.Restore(fd, saved))
	}
}
