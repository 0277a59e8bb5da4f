package devstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
)

const (
	// startTimeout allows for crash recovery on a busy machine.
	startTimeout = 3 * time.Minute
	// stopTimeout allows for a last checkpoint.
	stopTimeout = time.Minute
)

// ServerOptions say where and how a private server runs.
type ServerOptions struct {
	// Dir holds the server's data, password, port and log.
	Dir string
	// Disposable gives up safety against a power cut for speed, as tests can.
	Disposable bool
	// Progress hears of installations. It may be nil.
	Progress io.Writer
}

// Server is a private server on loopback. It can be stopped and started again, and keeps its
// address and data. Its methods are not for concurrent use.
type Server struct {
	name     string
	program  string
	dir      string
	port     int
	password string

	// command prepares one run. No earlier run is alive when it is called.
	command func(ctx context.Context) (*exec.Cmd, error)
	ready   func(ctx context.Context) error
	// stopSignal shuts the server down in good order, and crashSignal without saving anything.
	stopSignal, crashSignal syscall.Signal

	process *Process
}

func newServer(ctx context.Context, name string, tool Tool, options ServerOptions) (*Server, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	dir, err := makePassable(options.Dir)
	if err != nil {
		return nil, err
	}
	program, err := tool.Find(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	password, err := Secret(filepath.Join(dir, "password"))
	if err != nil {
		return nil, err
	}
	return &Server{
		name: name, program: program, dir: dir, password: password,
		stopSignal: syscall.SIGTERM, crashSignal: syscall.SIGKILL,
	}, nil
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return Loopback(s.port) }

// Start runs the server and returns once it answers.
func (s *Server) Start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.start(ctx); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	return nil
}

func (s *Server) start(ctx context.Context) error {
	lock, err := s.awaitEarlierRun(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.port == 0 {
		if s.port, err = keptPort(ctx, s.dir); err != nil {
			return err
		}
	}
	cmd, err := s.command(ctx)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = s.dir, log, log, []*os.File{lock}
	if s.process, err = StartProcess(cmd, s.stopSignal); err != nil {
		return err
	}
	if err := s.process.Await(ctx, s.ready); err != nil {
		output, _ := os.ReadFile(log.Name()) // only adds detail to err
		return errors.Join(fmt.Errorf("%w; %s ends:\n%s", err, log.Name(), lastLines(output)), s.Crash())
	}
	return nil
}

// awaitEarlierRun takes the folder's lock. The server and its children inherit it, so it comes free
// only when the last of them has gone. Unlike a process id in a file, it cannot be stale.
func (s *Server) awaitEarlierRun(ctx context.Context) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(s.dir, "lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return lock, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("lock %s: %w", lock.Name(), err), lock.Close())
		}
		if wait.For(ctx, 25*time.Millisecond) != nil {
			return nil, errors.Join(fmt.Errorf("another server still runs in %s: stop it first", s.dir), lock.Close())
		}
	}
}

// Stop shuts the server down in good order. Stopping a stopped server does nothing.
func (s *Server) Stop() error { return s.end(s.stopSignal) }

// Crash ends the server with no chance to save anything.
func (s *Server) Crash() error { return s.end(s.crashSignal) }

// Signal sends a signal to the server's first process.
func (s *Server) Signal(signal syscall.Signal) error { return s.process.Signal(signal) }

func (s *Server) end(signal syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return s.process.Stop(ctx, signal)
}

// TempDir makes a folder for disposable servers. It is removed shortly after this process ends,
// however that happens, unless remove has done so before.
func TempDir() (dir string, remove func() error, err error) {
	if dir, err = os.MkdirTemp("", "threadkeep-"); err != nil {
		return "", nil, err
	}
	if dir, err = makePassable(dir); err != nil {
		return "", nil, err
	}
	// The pause lets the orphaned servers stop writing.
	dismiss, err := afterExit(`read -r _ || { sleep 3; rm -rf "$1"; }`, dir)
	if err != nil {
		return "", nil, err
	}
	remove = func() error {
		dismiss()
		return os.RemoveAll(dir)
	}
	// The garbage collector would close a pipe that nothing refers to, which reads as our death.
	tempDirs.Store(dir, remove)
	return dir, remove, nil
}

var tempDirs sync.Map
