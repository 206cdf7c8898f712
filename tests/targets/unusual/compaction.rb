# A line "ROUNDS COUNT" makes COUNT Widgets and Gadgets a round, keeps every tenth Widget, and has
# the heap compacted: on request and, where Ruby can, by any major GC in the midst of allocating.
require_relative 'serve'

KEPT = []
GC.auto_compact = true if GC.respond_to?(:auto_compact=)

def churn(count)
  count.times do |index|
    widget = Widget.new # @widget
    KEPT << widget if index % 10 == 0
    Gadget.new # @gadget
    Class.new.new if index % 500 == 0
  end
end

serve do |rounds, count|
  rounds.times do |round|
    churn(count)
    round.even? ? GC.compact : GC.start(immediate_mark: false, immediate_sweep: false)
  end
  GC.start
  KEPT.count { |widget| widget.instance_of?(Widget) }
end
