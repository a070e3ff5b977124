package embedded

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gofrs/flock"
)

// workersLock is held in shared mode by every `worker run`. So is the lock with its namespace as a suffix.
const workersLock = "workers"

// Claim tries to take the exclusive lock with the given name. On success it returns the lock, whose file is empty
// and may be written by the holder. Otherwise it returns a nil lock and the content of that file.
func (d DataDirectory) Claim(name string) (lock *flock.Flock, content []byte, err error) {
	err = d.WithMutex(func() error {
		candidate := d.newLock(name)
		locked, err := candidate.TryLock()
		if err != nil {
			return err
		}
		if !locked {
			content, err = os.ReadFile(candidate.Path())
			return err
		}
		if err := os.Truncate(candidate.Path(), 0); err != nil { // a killed holder leaves its content
			return errors.Join(err, candidate.Unlock())
		}
		lock = candidate
		return nil
	})
	return lock, content, err
}

// RegisterWorker makes WorkerRunning and HasWorker(namespace) true until unregister is called or the process exits.
func (d DataDirectory) RegisterWorker(namespace string) (unregister func() error, err error) {
	directoryLock := d.newLock(workersLock)
	namespaceLock := d.newLock(workersLock + "." + namespace)
	unregister = func() error { return errors.Join(namespaceLock.Unlock(), directoryLock.Unlock()) }
	if err := errors.Join(directoryLock.RLock(), namespaceLock.RLock()); err != nil {
		return nil, errors.Join(err, unregister())
	}
	return unregister, nil
}

// WorkerRunning reports whether a `worker run` of any namespace is using the directory.
func (d DataDirectory) WorkerRunning() bool { return d.isLocked(workersLock) }

// HasWorker reports whether a `worker run` of namespace is using the directory.
func (d DataDirectory) HasWorker(namespace string) bool {
	return d.isLocked(workersLock + "." + namespace)
}

// ListWorkerNamespaces returns the namespaces for which a `worker run` has ever used the directory.
func (d DataDirectory) ListWorkerNamespaces() ([]string, error) {
	files, err := os.ReadDir(d.Path("locks"))
	var namespaces []string
	for _, file := range files {
		if namespace, found := strings.CutPrefix(file.Name(), workersLock+"."); found {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces, err
}

// isLocked probes a lock by taking it. The mutex keeps other processes from mistaking the probe for a holder.
func (d DataDirectory) isLocked(name string) bool {
	acquired := false
	err := d.WithMutex(func() (err error) {
		probe := d.newLock(name)
		acquired, err = probe.TryLock()
		return errors.Join(err, probe.Unlock())
	})
	return err == nil && !acquired
}

// WithMutex calls action while it holds the directory's inter-process mutex, which is not reentrant.
func (d DataDirectory) WithMutex(action func() error) error {
	mutex := d.newLock("turn")
	if err := mutex.Lock(); err != nil {
		return fmt.Errorf("lock %s: %w", mutex.Path(), err)
	}
	return errors.Join(action(), mutex.Unlock())
}

func (d DataDirectory) newLock(name string) *flock.Flock { return flock.New(d.Path("locks", name)) }
