# A line has 8 old threads and 8 new ones each make that many Widgets, often giving way.
require_relative 'serve'

def make_widgets(count)
  count.times do |index|
    Widget.new # @widget
    Thread.pass if index % 100 == 0
    sleep 0.001 if index % 1000 == 0
  end
  count
end

orders = Queue.new
old = Array.new(8) { Thread.new { make_widgets(orders.pop) } }

serve do |count|
  old.each { orders << count }
  (old + Array.new(8) { Thread.new { make_widgets(count) } }).map(&:value).inject(:+)
end
