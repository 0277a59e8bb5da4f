package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// Process is a child that does not outlive this process, even if this one is killed outright.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// watchdog waits on a pipe from this process. A line means that the child has ended. The end of the
// pipe with no line means that we died, and the child must follow.
const watchdog = `read -r _ || kill -"$1" "$2"`

// StartProcess starts cmd, which gets the signal orphaned if this process ends first.
func StartProcess(cmd *exec.Cmd, orphaned syscall.Signal) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a group of its own it misses the terminal's Ctrl-C, and so is still there while we drain.
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := afterExit(watchdog, strconv.Itoa(int(orphaned)), strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		dismiss()
		close(p.exited)
	}()
	return p, nil
}

// afterExit runs a shell script whose input ends when this process does, or gets a line on dismiss.
func afterExit(script string, args ...string) (dismiss func(), err error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "threadkeep-watchdog"}, args...)...) //nolint:noctx // It must outlive us.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("start a watchdog: %w", err)
	}
	return func() {
		// Both fail only if the shell is gone already, which is what we want.
		_, _ = pipe.Write([]byte("\n"))
		_ = shell.Wait()
	}, nil
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns an error unless its status was 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Stop sends a signal and waits for the process to end. It kills a process that outstays ctx.
func (p *Process) Stop(ctx context.Context, signal syscall.Signal) error {
	if err := p.Signal(signal); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return errors.Join(fmt.Errorf("%s did not stop in time and was killed", p.cmd.Path), p.Kill())
	}
}

// Kill ends the process as kill -9 does, and waits until it is gone.
func (p *Process) Kill() error {
	if err := p.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	<-p.exited
	return nil
}

// Await calls ready until it succeeds, the process ends or ctx does.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("it ended at once (%s)", p.cmd.ProcessState)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}
