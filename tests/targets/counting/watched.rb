# Fails if anything calls a method that it did not call itself.
require File.expand_path('measured.rb', File.dirname(__FILE__))

module Traps
  %i[name to_s to_str inspect hash eql? == class superclass respond_to? method_missing].each do |name|
    define_method(name) { |*| STDERR.syswrite("#{name} was called\n") && exit!(1) }
  end
end

class Touchy
  include Traps
  extend Traps

  def self.make(klass)
    klass.new # @touchy
  end
end

anonymous = Class.new(Touchy)
calls = Hash.new(0)
trace = TracePoint.new(:call, :c_call) { |point| calls[point.method_id] += 1 }

measured do
  trace.enable
  1500.times { Touchy.make(Touchy) && Touchy.make(anonymous) }
  trace.disable
  unexpected = calls.keys - %i[enable disable times make new initialize < succ block_given?]
  abort "unexpected calls: #{unexpected}" unless unexpected.empty? && calls[:make] == 3000
end
