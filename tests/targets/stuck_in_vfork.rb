# Usage: ruby stuck_in_vfork.rb FIFO
#
# One thread stays in vfork until the FIFO is opened for writing. The main thread echoes its input.

require 'fiddle'

def libc(name, *arguments)
  types = arguments.map { |argument| argument.is_a?(Integer) ? Fiddle::TYPE_INT : Fiddle::TYPE_VOIDP }
  Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], types, Fiddle::TYPE_INT).call(*arguments)
end

Thread.new do
  actions = Fiddle::Pointer.malloc(256)
  pid = Fiddle::Pointer.malloc(4)
  libc('posix_spawn_file_actions_init', actions)
  libc('posix_spawn_file_actions_addopen', actions, 0, ARGV.fetch(0), File::RDONLY, 0)
  libc('posix_spawn', pid, '/bin/true', actions, nil, ['true', nil].pack('pp'), [nil].pack('p'))
  puts "spawned: #{Process.wait2(pid[0, 4].unpack1('l'))[1].exitstatus}"
  sleep
end
$stdout.sync = true
puts 'ready'
$stdin.each_line { |line| puts line }
