# For each line of input, allocates that many Widgets and half as many Gadgets.
class Widget; end
class Gadget; end

STDOUT.sync = true
puts 'ready'
while (line = STDIN.gets)
  line.to_i.times { Widget.new } # @widgets
  (line.to_i / 2).times { Gadget.new } # @gadgets
  puts 'done'
end
