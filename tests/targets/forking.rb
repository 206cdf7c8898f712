# Starts children of each kind. Each line of input is a command.

class Made; end

def make(count)
  count.times { Made.new } # @made
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  case line.chomp
  when 'commands'
    30.times { system('true') && `echo` && Process.wait(spawn('sleep', '0.01')) }
    system('ruby', '--disable-gems', '-e', 'sleep 0.2')
    puts 'done'
  when 'jobs' then puts(20.times { Process.wait(fork { make(100) && exit! }) })
  when 'make' then puts make(100)
  when 'hesitate' # Under Yama, this child consents to being traced only after memprof has seen it.
    $VERBOSE = nil
    child = syscall(57) # fork
    next Process.wait(child) if child > 0

    sleep 0.5
    puts syscall(39) # getpid
    syscall(157, 0x59616d61, -1) # prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY)
  when 'fork' then Process.wait(fork || (puts(Process.pid) || next))
  end
end
