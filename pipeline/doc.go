// Package pipeline runs a Worker, which takes events from NATS to Redis, each exactly once.
//
// This package holds a worker's lease, assigns streams to it, restarts a session after an error, and does the
// leader's maintenance. Package publish sends events, and package admin sends an operator's commands.
// The components are internal packages:
//
//	setup     checks the servers and creates the streams
//	source    reads a stream in order, and detects lost messages
//	control   stores commands and start offsets in the control stream
//	catalog   decides which generations of which views run
//	ledger    accepts each id once
//	consumer  batches, decodes and aggregates events, and commits each view with its checkpoint
//	submit    answers requests that wait for an event's outcome
package pipeline
