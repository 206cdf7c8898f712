# Usage: ruby waiting.rb
#
# For each line of its input, the main thread waits in the way named and prints the result. The next
# line ends a wait that has no time limit.

require 'socket'

LIMIT = 0.3
LINES = Queue.new
RELEASES = Queue.new
RELEASED = Queue.new

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

def timed
  puts 'waiting'
  began = now
  result = yield
  "#{result.inspect} #{now - began >= LIMIT ? 'in full' : 'too soon'}"
end

def until_released(release)
  released = false
  RELEASES.push(-> { (released = true) && release.call })
  puts 'waiting'
  result = "#{yield.inspect} #{released ? 'in full' : 'too soon'}"
  RELEASED.pop if released
  result
end

def accept
  UNIXServer.open("socket-#{Process.pid}") do |server|
    knock = -> { UNIXSocket.open(server.path) { |client| client.write('knock') } }
    until_released(knock) do
      peer = server.accept
      peer.read.tap { peer.close }
    end
  end
end

def wait(kind, reader, writer)
  case kind
  when 'sleep' then timed { sleep(LIMIT).is_a?(Integer) }
  when 'select-timeout' then timed { IO.select([reader], nil, nil, LIMIT) }
  when 'select' then until_released(-> { writer.write('x') }) { IO.select([reader]) == [[reader], [], []] }
  when 'read' then until_released(-> { writer.write('data') }) { reader.read(4) }
  when 'accept' then accept
  when 'pop'
    queue = Queue.new
    until_released(-> { queue.push(:item) }) { queue.pop }
  when 'wait'
    child = spawn('read line; exit 5', in: reader)
    until_released(-> { writer.puts }) { Process.wait2(child)[1].exitstatus }
  end
end

$stdout.sync = true
Thread.abort_on_exception = true
Thread.new do
  LINES.push(:started)
  $stdin.each_line { |line| line == "release\n" ? RELEASED.push(RELEASES.pop.call) : LINES.push(line.chomp) }
  LINES.push(nil)
end
LINES.pop
puts 'ready'
while (kind = LINES.pop)
  puts IO.pipe { |reader, writer| wait(kind, reader, writer) }
end
