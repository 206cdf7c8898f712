# Adds to a holder in every way that Ruby has, as often as a line of input says. The holders are young
# unless it is told to "collect". "compact" moves them, and "renew" replaces one.
require 'set'
require 'stringio'
$stdout.sync = true

Item = Struct.new(:number)
Pair = Struct.new(:first)
class Box
  attr_accessor :content

  def link(number)
    @content = [number, @content] # @variable
  end
end
class Methods; end
module Constants; end

padding = Array.new(20_000) { Object.new }
SHOVEL = []
PUSH = []
CONCAT = []
INDEX = []
UNSHIFT = []
KEYS = {}
MERGE = {}
SET = Set.new
QUEUE = Queue.new
TEXT = String.new
IO_TEXT = StringIO.new
NUMBERS = []
NUMBER_KEYS = {}
OVERWRITTEN = { last: nil }
VARIABLE = Box.new
WRITER = Box.new
MEMBER = Pair.new
LOCALS = Thread.new { sleep }
VARIABLES = Thread.new { sleep }
$global = nil
$renewed = []
padding.clear

def item(number)
  Item.new(number)
end

def write(number)
  WRITER.content = [number, WRITER.content] # @writer
end

def member(number)
  MEMBER.first = [number, MEMBER.first] # @member
end

def collections(number)
  SHOVEL << item(number) # @shovel
  PUSH.push(item(number)) # @push
  CONCAT.concat([item(number)]) # @concat
  INDEX[number] = item(number) # @index
  UNSHIFT.unshift(item(number)) # @unshift
  KEYS[number] = item(number) # @keys
  MERGE.merge!(number => item(number)) # @merge
  SET << item(number) # @set
  QUEUE << item(number) # @queue
  NUMBERS << number # @numbers
  NUMBER_KEYS[number] = number # @number_keys
  3.times { OVERWRITTEN[:last] = item(number) }
  OVERWRITTEN[number] = item(number) # @overwritten
end

def others(number)
  TEXT << ('x' * 1000) # @text
  IO_TEXT.write('x' * 1000) # @io_text
  Constants.const_set("N#{number}", item(number)) # @constant
  Methods.send(:define_method, "m#{number}") { number } # @method
  LOCALS[:"k#{number}"] = item(number) # @thread_local
  VARIABLES.thread_variable_set(:"k#{number}", item(number)) # @thread_variable
  VARIABLE.link(number)
  write(number)
  member(number)
  $global = [number, $global] # @global
  $renewed << item(number) # @renewed
end

count = 0
puts 'ready'
while (line = $stdin.gets)
  case line
  when /collect/ then 4.times { GC.start }
  when /renew/ then $renewed = []
  when /compact/ then GC.respond_to?(:compact) ? GC.compact : GC.start
  else
    line.to_i.times do
      collections(count)
      others(count)
      count += 1
    end
  end
  puts 'done'
end
