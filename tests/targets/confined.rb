# Does what each line says:
#   work N        makes N Widgets and keeps every tenth
#   filter FILE   puts all its threads under the seccomp filter in that file
#   prctl A,B     calls prctl(A, B)
#   fill          opens files until it can open no more
#   spare         closes one of them
#   pid           says its pid as it sees it
# It leaves by exit!, since Ruby's usual way out makes calls that a filter here may forbid.

class Widget; end

PRCTL = 157
SECCOMP = 317
KEPT = []
FILES = []

def work(count)
  count.times do |index|
    widget = Widget.new # @widget
    KEPT << widget if index % 10 == 0
  end
  GC.start
  KEPT.size
end

def install_filter(program)
  no_new_privileges = 38
  set_filter = all_threads = 1
  syscall(PRCTL, no_new_privileges, 1, 0, 0, 0)
  description = [program.bytesize / 8, program].pack('QP')
  syscall(SECCOMP, set_filter, all_threads, [description].pack('P').unpack1('Q'))
end

def fill
  loop { FILES << $stdin.dup }
rescue Errno::EMFILE
  'full'
end

$VERBOSE = nil
$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  command, argument = line.split
  puts case command
       when 'work' then work(Integer(argument))
       when 'filter' then install_filter(File.binread(argument))
       when 'prctl' then syscall(PRCTL, *argument.split(',').map { |word| Integer(word) }, 0, 0, 0)
       when 'fill' then fill
       when 'spare' then FILES.pop.close.inspect
       when 'pid' then Process.pid
       end
end
exit!(0)
