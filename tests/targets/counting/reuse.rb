# Makes classes and code, lets them die, and makes others where they were.
require File.expand_path('measured.rb', File.dirname(__FILE__))

def instantiate(klass, count)
  count.times { klass.allocate } # @shared
end

def live_briefly(number)
  klass = Object.const_set("Brief#{number}", Class.new)
  klass.name if RUBY_VERSION < '2.4' # Ruby 2.3 names a class only when asked.
  instantiate(klass, number)
  eval("#{"\n" * number}#{number}.times { Object.new }", nil, "brief#{number}.rb", 1)
  Object.send(:remove_const, "Brief#{number}")
end

GC.start
measured do
  (1..600).each do |number|
    live_briefly(number)
    GC.start if number % 20 == 0
  end
  abort 'the classes were not collected' if ObjectSpace.each_object(Class).count { |c| c.name =~ /\ABrief/ } > 300
end
