package devstack

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is the user that a server runs as. The zero value is the current user.
type account struct {
	name       string
	credential *syscall.Credential
}

// postgresAccount is the current user, unless that is root, whom Postgres refuses.
func postgresAccount() (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseUint(found.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(found.Gid, 10, 32)
		if uidErr == nil && gidErr == nil {
			return account{name, &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, nil
		}
	}
	return account{}, errors.New(`running Postgres under root needs a user named "postgres" or "nobody"`)
}

// reach names the outermost folder on the way to dir that the account may not enter.
func (a account) reach(dir string) error {
	if a.credential == nil {
		return nil
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := a.reach(parent); err != nil {
			return err
		}
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(dir, &stat); err != nil {
		return fmt.Errorf("stat %s: %w", dir, err)
	}
	enter := stat.Mode & 0o001
	switch {
	case stat.Uid == a.credential.Uid:
		enter = stat.Mode & 0o100
	case stat.Gid == a.credential.Gid:
		enter = stat.Mode & 0o010
	}
	if enter == 0 {
		return fmt.Errorf("under root Postgres runs as %q, who cannot enter the folder %s: "+
			"choose a place outside it, or run: chmod o+x %[2]s", a.name, dir)
	}
	return nil
}

// own gives a file or folder to the account.
func (a account) own(path string) error {
	if a.credential == nil {
		return nil
	}
	return os.Chown(path, int(a.credential.Uid), int(a.credential.Gid))
}
