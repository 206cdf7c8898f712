# Usage: ruby busy.rb LOAD...
#
# Keeps 3,000 Markers while threads do as the loads say, and checks their work at each line of input.
require 'thread'

class Marker; end
class Noise; end

KEPT = Array.new(2000) { Marker.new }

def allocating
  kept = []
  loop { kept = kept.last(100) << [Noise.new, 'x' * 300, { a: 1 }] }
end

def computing
  count = 0
  count = (count + 1) & 0xffff while count
end

def collecting
  loop { Array.new(1000) { Noise.new } && GC.start }
end

def marking_in_steps
  loop { GC.start(immediate_mark: false, immediate_sweep: false) || Array.new(20_000) { Noise.new } }
end

def compacting
  GC.auto_compact = true if GC.respond_to?(:auto_compact=)
  loop { Array.new(5000) { Noise.new } && GC.compact && GC.start(immediate_sweep: false) }
end

def in_fibers
  loop { Enumerator.new { |out| 100.times { out << Noise.new } }.tap { |all| 50.times { all.next } } }
end

def starting_threads
  loop { Thread.new { Noise.new }.join }
end

def in_ractors
  Warning[:experimental] = false
  $ractors = Array.new(2) { Ractor.new { loop { Array.new(100) { "r#{rand}" } } } }
  sleep
end

# A copy that made a system call, or ran a finalizer, would leave a number in the pipe twice.
def writing
  reader, writer = IO.pipe
  (1..Float::INFINITY).each do |number|
    writer.syswrite([number].pack('Q'))
    abort 'a write was repeated' unless reader.sysread(4096) == [number].pack('Q')
    ObjectSpace.define_finalizer(Noise.new, FORGET)
  end
end
FORGET = proc {}

def after_a_thread_has_ended
  Thread.new { Noise.new }
  sleep
end

def lock
  set_lock = 6
  write_lock = [1].pack('sx30')
  ($locked = File.open('lock', 'w')).close_on_exec = false
  $locked.fcntl(set_lock, write_lock) && 'locked'
end

$stdout.sync = true
Thread.abort_on_exception = true
$children_seen = 0
trap(:CHLD) { $children_seen += 1 }
started = Queue.new
Thread.new do
  on_stack = Array.new(1000) { Marker.new }
  started << true
  sleep while on_stack
end
started.pop
ARGV.each { |load| Thread.new { started.push(true) && send(load) } && started.pop }
puts 'ready'
while (line = $stdin.gets)
  exec('/bin/sh', '-c', 'echo replaced; read line', close_others: false) if line == "exec\n"
  intact = KEPT.count { |kept| kept.instance_of?(Marker) }
  puts line == "lock\n" ? lock : "#{$children_seen} #{Process.waitall} #{intact}"
end
exit!(0)
