# Every way to allocate that goes through a different part of the VM.
module Workload
  class Plain; end
  class Failure < StandardError; end
  Point = Struct.new(:x, :y)
  Point.name if RUBY_VERSION < '2.4' # Ruby 2.3 names a class only when asked.
  WIDE = Array.new(400) { |i| i }
  LARGE = 2**70
  HUGE = LARGE**300
  FORMAT = ('%d' * 400).freeze
  PATTERN = /(b+)/
  TEXT = 'abbc'.freeze
  SOURCE = "\n\n77.times { Workload::Plain.new }".freeze

  def self.values(scale = 1e300)
    1001.times { @kept = 'text' } # @string
    1002.times { |i| @kept = [i, i] } # @array
    1003.times { |i| @kept = { i => i } } # @hash
    1004.times { |i| @kept = scale * (i + 1) } # @float
    1005.times { |i| @kept = LARGE + i } # @bignum
    1006.times { |i| @kept = proc { i } } # @proc
    1007.times { @kept = Time.allocate } # @data
    1008.times { |i| @kept = Point.new(i, i) } # @struct
    1009.times { @kept = Plain.new } # @object
    1010.times { |i| @kept = (i..i) } # @range
    1011.times { @kept = Mutex.new } # @typed_data
    1012.times { @kept = TEXT * 100 } # @long_string
  end

  def self.control
    101.times { @kept = (raise Failure rescue $!.backtrace) } # @exception
    102.times { @kept = Regexp.new(TEXT) } # @regexp
    103.times { @kept = PATTERN.match(TEXT) } # @match
    11.times { @kept = Class.new(Plain) }
    12.times { @kept = Module.new } # @module
    Fiber.new { 104.times { Plain.new } }.resume # @fiber
  end

  def self.temporary_buffers
    21.times { @kept = format(FORMAT, *WIDE) }
    22.times { @kept = WIDE.pack('w*') }
    23.times { @kept = WIDE.sample(150, random: Random.new(1)) }
    24.times { @kept = HUGE.to_s }
    25.times { @kept = WIDE.first(3).product(*Array.new(300) { [0] }) }
  end

  def self.new_code
    eval(SOURCE, binding, 'evaluated.rb', 10)
    require File.expand_path('required.rb', File.dirname(__FILE__)) # @require
  end

  def self.run
    values
    control
    temporary_buffers
    new_code
    Array.new(4) { Thread.new { 500.times { Plain.new && Thread.pass } } }.each(&:join) # @threads
  end
end
