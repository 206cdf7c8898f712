# Usage: ruby commanded.rb [busy]
#
# Does what each line of its input says, and answers with a line. With `busy`, another thread
# allocates all the time and checks what it made.

class Counted; end
class Noise < Array; end

def allocate(count)
  count.times { Counted.new } # @counted
  "allocated #{count}"
end

def make_noise
  (1..Float::INFINITY).each do |round|
    noise = Noise.new(20) { |index| [round + index, index.to_s] }
    abort 'an object is damaged' unless noise.each_with_index.all? { |pair, index| pair == [round + index, index.to_s] }
    Thread.pass
  end
end

# Each allocation is of a class that is new to memprof, so most of the time goes on its hooks.
def spin_until_told
  puts 'spinning'
  100.times { Class.new.new } until IO.select([$stdin], nil, nil, 0)
  $stdin.gets
  'stopped spinning'
end

def crash
  Process.setrlimit(:CORE, 0)
  $stderr.reopen(File::NULL)
  Process.kill(:SEGV, Process.pid)
  sleep
end

def become_shell
  exec('/bin/sh', '-c', 'echo replaced; read line; exit 7')
end

def perform(command, argument)
  case command
  when 'allocate' then allocate(Integer(argument))
  when 'spin' then spin_until_told
  when 'exit' then exit 3
  when 'exit!' then exit!(4)
  when 'raise' then $stderr.reopen(File::NULL) && raise('unhandled')
  when 'crash' then crash
  when 'kill' then Process.kill(:KILL, Process.pid)
  when 'exec' then become_shell
  when 'exec-in-thread' then Thread.new { become_shell }.join
  else abort "unknown command: #{command}"
  end
end

$stdout.sync = true
Thread.abort_on_exception = true
if ARGV.include?('busy')
  started = Queue.new
  Thread.new { started.push(true) && make_noise }
  started.pop
end
puts 'ready'
while (line = $stdin.gets)
  puts perform(*line.split.values_at(0, 1))
end
puts 'done'
