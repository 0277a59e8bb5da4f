package settings

import (
	"maps"
	"os"
	"strings"
)

// ForAWS returns the variables that the AWS SDK reads. It takes them from the
// process, so no role declares them, and those from a file need [Environment.Export].
func (e Environment) ForAWS() Environment {
	own := maps.Clone(e)
	maps.DeleteFunc(own, func(name, value string) bool { return value == "" || !strings.HasPrefix(name, "AWS_") })
	return own
}

// Export sets the variables in this process's environment.
func (e Environment) Export() error {
	for name, value := range e {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}
