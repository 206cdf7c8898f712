# Allocates through functions into which link-time optimisation copies the allocator.
require File.expand_path('../counting/measured.rb', File.dirname(__FILE__))

class Wide
  def initialize
    @a = @b = @c = @d = @e = 1
  end
end
class Failure < StandardError; end

def invalid_pattern
  Regexp.new('(')
rescue RegexpError
  nil
end

def work(number)
  KEPT << Wide.new # @wide
  KEPT << Failure.allocate # @failure
  KEPT << number.to_r # @rational
  KEPT << Regexp.allocate # @regexp
  eval("[#{number}, :a, <<TEXT, /x/].map { |x| x }\n  text\nTEXT\n")
  [Rational('1/3')**2, -Rational(number, 7), Complex(1, number), Complex.polar(1, 2), 1e300 * number]
  [Regexp.union('a', /b/), 'abc'.sub(/b/, 'x'), 'abc'.tr('a', 'b'), 'abc'.start_with?(/a/), :abc.to_s]
  [[3, 1, 2].sort, [[1], [2]].flatten, [1, 2].product([3]), [1, 2].zip([3]), [1] * 3, Hash[1, 2]]
  invalid_pattern
end

KEPT = []
measured do
  300.times { |number| work(number) }
  GC.start
end
