# After reports of Sidekiq running out of threads: each job makes a client, whose heartbeat thread is never stopped.
class Client
  def initialize(channel)
    @channel = channel
    @buffer = "\0" * 4096
    Thread.new { heartbeat } # @cause
  end

  def heartbeat = loop { sleep 3600 }
  def publish(text) = "#{@channel}: #{text}"
end

count = 0
loop do
  Client.new("channel-#{count}").publish("done")
  (puts "ready"; $stdout.flush) if (count += 1) == 3
  sleep 0.25
end
