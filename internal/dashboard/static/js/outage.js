// Decides from the read `status` whether a server is down, and which.

/** @import {Result} from "./types.js" */

/** While a worker runs, the status changes each second. A slow read is repeated only every 10 s. */
const STATUS_TIMEOUT_MS = 20_000;

/**
 * @param {Result} status
 * @returns {{tone: string, label: string, advice: string} | undefined}
 */
export function findOutage({ answer, failure, receivedAt = 0 }) {
  /** @param {string} advice */
  const createOutage = (advice) => ({ tone: "bad", label: "Offline", advice: `${advice} (Trying again.)` });
  // The server reads only from Redis.
  if (failure?.code === "unavailable" || failure?.code === "timeout") {
    return createOutage(`Redis does not answer. Check that it is running. The error is \`${failure.error}\`.`);
  }
  if (failure) return createOutage(failure.error);
  if (answer?.workers > 0 && performance.now() - receivedAt > STATUS_TIMEOUT_MS) {
    return createOutage("The server sends no new results. Check that Redis is running, and that it is not overloaded.");
  }
  /** @type {string[]} */
  const workerFailures = answer?.warnings.filter(isWorkerFailure) ?? [];
  if (workerFailures.length === 0 || answer?.workers > 0) return undefined;
  return { tone: "bad", label: "Paused", advice: `New events do not show, because ${workerFailures.join(", and ")}.` };
}

/**
 * Reports whether a warning of the status explains why a worker is not running, such as that NATS is unreachable.
 * @param {string} warning
 */
const isWorkerFailure = (warning) => /^a worker (keeps failing|exited)/.test(warning);
