# Usage: ruby starts_processes.rb
#
# Starts other processes as the lines of its input say. After `child` or `daemon`, the new process
# is the one that reads them, until `leave`.

class Counted; end
class InChild; end

def allocate(count)
  count.times { Counted.new } # @counted
  "allocated #{count}"
end

def work_in_child
  allocate(777)
  5000.times { InChild.new }
  GC.start
end

def status_of(pid)
  Process.wait2(pid)[1].exitstatus
end

def perform(command, argument)
  case command
  when 'allocate' then allocate(Integer(argument))
  when 'fork' then status_of(fork { work_in_child || exit(5) })
  when 'fork-in-thread' then Thread.new { status_of(fork { work_in_child || exit!(6) }) }.value
  when 'fork-twice' then status_of(fork { exit status_of(fork { work_in_child || exit(7) }) })
  when 'system' then system('exit 8') || $?.exitstatus
  when 'spawn' then status_of(spawn('exit 9'))
  when 'backticks' then `echo quoted`.chomp
  when 'missing' then system('/no/such/program').inspect
  when 'child' then "left with #{status_of(fork { serve('in child') })}"
  when 'daemon' then Process.daemon(true, true) && work_in_child || Process.pid
  end
end

def serve(greeting)
  puts greeting
  while (line = $stdin.gets) && line != "leave\n"
    puts perform(*line.split.values_at(0, 1))
  end
end

$stdout.sync = true
serve('ready')
