# Usage: ruby ractors.rb EARLY
#
# Starts EARLY Ractors. A line "LATE COUNT" starts LATE more, and then all of them and the main one
# make COUNT Widgets each, at the same time. None is collected, so each has an address of its own.
require_relative 'serve'

Warning[:experimental] = false

# memprof asks Ruby again and again whether this class has a name, while other Ractors start GCs.
NAMELESS = Ractor.make_shareable([Class.new])

def make_widgets(count)
  count.times do
    Widget.new # @widget
    NAMELESS[0].new
  end
  count
end

def start_worker
  Ractor.new(Ractor.current) { |main| main.send(make_widgets(Ractor.receive)) }
end

everyone = []
waiting = Array.new(Integer(ARGV[0])) { start_worker }

serve do |late, count|
  late.times { waiting << start_worker }
  waiting.each { |worker| worker.send(count) }
  made = make_widgets(count) + waiting.sum { Ractor.receive }
  everyone.concat(waiting.slice!(0..))
  made
end
