# Calls rb_newobj_of() for plain objects, as an extension can.
require 'fiddle'
require File.expand_path('../counting/measured.rb', File.dirname(__FILE__))

T_OBJECT = 1
word = Fiddle::TYPE_LONG
newobj = Fiddle::Function.new(Fiddle::Handle::DEFAULT['rb_newobj_of'], [word, word], word, need_gvl: true)
object_class = Fiddle.dlwrap(Object)
measured { 700.times { newobj.call(object_class, T_OBJECT) } } # @nested
