# Jumps back into a method that has returned, as many times as a line says.
$VERBOSE = nil
require 'continuation'
require_relative 'serve'

def checkpoint
  [1].each { callcc { |continuation| $again = continuation } }
  Widget.new # @widget
end

serve do |count|
  passes = 0
  checkpoint
  passes += 1
  $again.call if passes < count
  passes
end
