require File.expand_path('measured.rb', File.dirname(__FILE__))

module Outer
  class Inner; end
end

def instantiate(klass, count)
  count.times { klass.allocate } # @named_later
end

def with_singleton(object)
  def object.special; end
  object
end

measured do
  structure = Struct.new(:member)
  grandchild = Class.new(Class.new(Outer::Inner))
  in_anonymous = Module.new.const_set(:Nested, Class.new(Outer::Inner))
  text = with_singleton('text')
  11.times { Outer::Inner.new } # @nested
  12.times { structure.new(1) } # @struct
  13.times { grandchild.new } # @grandchild
  14.times { in_anonymous.new } # @in_anonymous
  15.times { text * 2 } # @derived
  16.times { text.dup } # @dup
  17.times { with_singleton(Outer::Inner.new) } # @singleton
  18.times { BasicObject.new } # @basic

  late = Class.new
  instantiate(late, 2000)
  Object.const_set(:Late, late)
  late.name if RUBY_VERSION < '2.4' # Ruby 2.3 names a class only when asked.
  instantiate(late, 3000)
end
