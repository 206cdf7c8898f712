class First; end; 1234.times { First.new } # @first
# A program for `memprof run`. Each line of input is a command.

class Later; end

# A handler can run inside another `puts`, which in Ruby 3.3 holds a lock that `syswrite` does not need.
def announce(name)
  trap(name) { $stdout.syswrite("#{name}\n") }
end

$kept = []
$stdout.sync = true
%w[HUP USR1 USR2 QUIT WINCH].each { |name| announce(name) }
puts 'ready'
while (line = $stdin.gets)
  command, argument = line.split
  case command
  when 'pid' then puts Process.pid
  when 'keep' then puts Integer(argument).times { $kept << Later.new } # @later
  when 'trap' then puts announce(argument).inspect
  when 'exit' then exit Integer(argument)
  when 'exec' then exec(*line.split.drop(1))
  end
end
