# Usage: ruby raw_waits.rb
#
# Like waiting.rb, but with bare x86-64 system calls, as a C library makes them: nothing here tries
# again after EINTR. The next line of input ends a wait.

CALLS = { read: 0, poll: 7, nanosleep: 35, epoll_wait: 232, epoll_ctl: 233, ppoll: 271, epoll_create1: 291 }.freeze
READABLE = 1
AN_HOUR = 3_600_000

def call(name, *arguments)
  words = arguments.map { |argument| argument.is_a?(String) ? [argument].pack('P').unpack1('Q') : argument }
  syscall(CALLS.fetch(name), *words)
end

def wait(kind, epoll)
  input = [0, READABLE, 0].pack('lss')
  case kind
  when 'nanosleep' then return call(:nanosleep, [0, 300_000_000].pack('qq'), 0)
  when 'read' then return call(:read, 0, ' ' * 64, 64)
  when 'poll' then call(:poll, input, 1, AN_HOUR)
  when 'ppoll' then call(:ppoll, input, 1, 0, [1 << 11].pack('Q'), 8)
  when 'epoll_wait' then call(:epoll_wait, epoll, ' ' * 12, 1, -1)
  end.tap { $stdin.gets }
end

epoll = call(:epoll_create1, 0)
call(:epoll_ctl, epoll, 1, 0, [READABLE, 0].pack('LQ'))
$stdout.sync = true
puts 'ready'
while (kind = $stdin.gets)
  puts 'waiting'
  puts wait(kind.chomp, epoll)
end
