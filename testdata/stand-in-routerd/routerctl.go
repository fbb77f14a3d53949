package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

func routerctl(args []string) error {
	switch line := strings.Join(args, " "); {
	case line == "get status", line == "get status -o json":
		return call(statusSocket, http.MethodGet, "/get?subject=status", nil)
	case strings.HasPrefix(line, "apply "):
		return sendConfig(args[1:])
	}
	return errors.New("usage: routerctl get status [-o json] | routerctl apply -f FILE [--replace] [--timeout D]")
}

func sendConfig(args []string) error {
	flags := flag.NewFlagSet("apply", flag.ExitOnError)
	path, replace := flags.String("f", "", "the config"), flags.Bool("replace", false, "replace the config instead of adding to it")
	flags.Duration("timeout", 0, "ignored")
	_ = flags.Parse(args)
	text, err := os.ReadFile(*path)
	if err != nil {
		return err
	}
	body, err := json.Marshal(applyRequest{string(text), *replace})
	if err != nil {
		return err
	}
	return call(controlSocket, http.MethodPost, "/apply", body)
}

// call prints the reply.
func call(socket, method, path string, body []byte) error {
	request, err := http.NewRequest(method, "http://routerd"+apiPath+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	transport := http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	said, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, said)
	}
	fmt.Printf("%s", said)
	return err
}
