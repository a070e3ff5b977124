package pipeline

// DisableFailoverGracePeriod makes the worker stop at the first LossError.
func (w *Worker) DisableFailoverGracePeriod() { w.failoverGracePeriod = 0 }
