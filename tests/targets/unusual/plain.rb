# Makes as many Widgets as a line says, and keeps every tenth.
require_relative 'serve'

KEPT = []

serve do |count|
  count.times do |index|
    widget = Widget.new # @widget
    KEPT << widget if index % 10 == 0
  end
  GC.start
  KEPT.size
end
