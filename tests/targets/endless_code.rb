# Usage: ruby endless_code.rb [BALLAST_MIB]
#
# Compiles and drops code under ever new file names, so that its own memory stays level.
#
#   views N    renders N more views
#   ballast N  keeps N MiB more
#   widgets N  makes and keeps N Widgets
#   spin       renders views until the next line of input

class Widget; end

BALLAST = ['x' * (Integer(ARGV.fetch(0, 0)) << 20)]
KEPT = []

def render_view
  view = Class.new
  path = "/app/views/tenant_#{$number += 1}/#{'nested/' * 20}show.html.erb"
  view.class_eval("def render() [+'a', { a: 1 }, self.class.new] end", path, 1)
  view.new.render
end

def perform(command, count)
  case command
  when 'views' then count.times { render_view }
  when 'ballast' then BALLAST << ('x' * (count << 20))
  when 'widgets' then count.times { KEPT << Widget.new } # @widget
  when 'spin' then 100.times { render_view } until IO.select([$stdin], nil, nil, 0)
  end
end

$number = 0
$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  command, count = line.split
  perform(command, count.to_i)
  puts 'done'
end
