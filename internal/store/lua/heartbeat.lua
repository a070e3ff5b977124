#!lua flags=allow-oom
-- Renews a worker's lease for lease_ms, or ends it with 0. Returns the workers
-- whose leases still run.
local leases, notes = KEYS[1], KEYS[2]
local worker, lease_ms = ARGV[1], tonumber(ARGV[2])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('HSET', notes, 'worker_seen_at', now)
redis.call('ZADD', leases, now + lease_ms, worker)
-- A later end than any worker asks for comes from a clock that was ahead, and would outlast a dead worker.
local max_lease_ms = 60000
redis.call('ZREMRANGEBYSCORE', leases, '(' .. string.format('%d', now + max_lease_ms), '+inf')
local alive = redis.call('ZRANGE', leases, now + 1, '+inf', 'BYSCORE')
redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)
return alive
