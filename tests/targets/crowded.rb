# Usage: ruby crowded.rb SITES
#
# A line has each of SITES methods make that many Widgets, each at its own depth, and keeps them.

class Widget; end

SITES = Integer(ARGV[0])
KEPT = []
NAMES = Array.new(SITES) { |index| :"make_#{index}" }
eval(NAMES.map { |name| "def #{name}() Widget.new end\n" }.join, binding, 'sites.rb', 1)

def nested(depth, name)
  depth.zero? ? send(name) : nested(depth - 1, name)
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  Integer(line).times { NAMES.each_with_index { |name, index| KEPT << nested(index % 20, name) } }
  GC.start
  puts KEPT.size
end
