# frozen_string_literal: true

# Usage: ruby load.rb PORT REQUESTS CLIENTS, from `scripts/redmine load`, which checks the numbers.

require_relative 'client'

TIME_LIMIT = 600

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

port, requests, clients = ARGV.map { |argument| Integer(argument) }
client = RedmineClient.new(port)
pending = Queue.new(0...requests).close
succeeded = Queue.new
started = now

threads = Array.new(clients) do
  Thread.new do
    while (number = pending.pop)
      begin
        client.request(number)
        succeeded << number
      rescue RedmineClient::Error => e
        warn e.message
        pending.clear if e.cause.is_a?(Errno::ECONNREFUSED)
      end
    end
  end
end
finished = threads.all? { |thread| thread.join([started + TIME_LIMIT - now, 0].max) }
warn "gave up after #{TIME_LIMIT} seconds" unless finished

puts format('ok=%d/%d seconds=%.2f', succeeded.size, requests, now - started)
exit succeeded.size == requests
