# Loads and evaluates code as many times as a line says. Ruby parses under a frame that is not real.
require_relative 'serve'

serve do |count|
  count.times do
    load File.join(__dir__, 'serve.rb')
    eval('["parsed", :again]', binding, 'evaluated.rb')
    Widget.new # @widget
  end
end
