package dev

import (
	_ "embed"
	"io"
	"text/template"
)

//go:embed welcome.txt
var welcomeText string

// installation is what a newcomer needs to know.
type installation struct {
	URL, Key, SignIn, EnvFile string
}

func welcome(out io.Writer, ready installation) error {
	return template.Must(template.New("welcome").Parse(welcomeText)).Execute(out, ready)
}
