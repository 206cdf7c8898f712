# Makes buffers of many kinds when asked, beside many small objects that take the sampled stacks.
X = 'x'.freeze
PIECE = (X * 1000).freeze
LOG = String.new
KEPT = []

def whole
  X * 200_000 # @whole
end

def appended
  text = String.new # @appended_object
  300.times { |i| i.to_s; text << PIECE } # @appended
  text
end

def mapped
  (1..30_000).map { |i| i.to_s; i } # @mapped
end

def table
  hash = {} # @table_object
  5000.times { |i| hash[i] = i.to_s.size }
  hash
end

# Each slice is long, so it shares the text's buffer, which Ruby hands to a new String.
def sliced
  text = X * 400_000 # @sliced
  text.byteslice(1..-1) # @slice
end

def logged
  LOG << PIECE # @logged
end

def small
  X * 2000 # @small
end

# Its state of 2,500 bytes comes from calloc().
def zeroed
  Random.new(1) # @zeroed
end

def first_caller
  6000.times { small }
end

def second_caller
  2000.times { small }
end

def in_ractor
  Warning[:experimental] = false
  ractors = Array.new(2) { Ractor.new { 20.times { whole } && 3000.times { small } } }
  ractors.each { |ractor| ractor.respond_to?(:take) ? ractor.take : ractor.value }
end

def everything
  5.times { KEPT << whole << appended << mapped << table << sliced }
  1000.times { logged }
  first_caller
  second_caller
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  line.start_with?('ractors') ? in_ractor : everything
  8000.times { zeroed && small } if line.start_with?('alternating')
  puts 'done'
end
