# Usage: ruby profiled.rb objspace|object|wall
#
# Makes as many Widgets as a line says under ObjectSpace's tracing or a mode of StackProf, and
# answers with what that profiler saw. It was started before memprof came.
require_relative 'serve'

def make_widgets(count)
  Array.new(count) { Widget.new } # @widget
end

if ARGV[0] == 'objspace'
  require 'objspace'
  ObjectSpace.trace_object_allocations_start
  serve { |count| make_widgets(count).map { |widget| ObjectSpace.allocation_sourceline(widget) }.uniq.inspect }
  ObjectSpace.trace_object_allocations_stop
else
  require 'stackprof'
  options = { mode: ARGV[0].to_sym, interval: ARGV[0] == 'object' ? 1 : 200 }
  StackProf.start(**options)
  serve do |count|
    make_widgets(count)
    StackProf.stop
    frames = StackProf.results[:frames].values
    StackProf.start(**options)
    frames.select { |frame| frame[:name] == 'Class#new' }.sum { |frame| frame[:samples] }
  end
  StackProf.stop
end
