# Allocations by the first or the last instruction of a line, where a position one off shows.
require File.expand_path('measured.rb', File.dirname(__FILE__))

class Item; end

def first_on_its_line(number)
  @kept = number
  @kept = 'text' # @string
  @kept = [] # @empty_array
  @kept = [1, 2] # @literal_array
  @kept = {} # @empty_hash
  @kept = { a: 1 } # @literal_hash
  @kept = number
end

def last_call
  Item.new # @last_call
end

def last_hash(number)
  { number => number } # @last_hash
end

def only_string
  'text' # @only_string
end

def arguments(number)
  [
    Item.new, # @first_argument
    'text', # @second_argument
    number
  ].first
end

measured do
  500.times do |number|
    first_on_its_line(number)
    last_call
    last_hash(number)
    only_string
    arguments(number)
  end
end
