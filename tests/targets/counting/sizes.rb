# Each marked line makes objects of one shape. Once it has made them, it prints what ObjectSpace says
# that each line's objects take, if this Ruby has that library.
begin
  require 'objspace'
rescue LoadError
  nil
end

class Wide
  def initialize
    @a = @b = @c = @d = 1
    @e = 2
    @f = @g = @h = @i = @j = 3
  end
end

Point = Struct.new(:a, :b, :c, :d, :e, :f)
LONG = (1..1000).to_a.freeze
X = 'x'.freeze
PIECE = (X * 50).freeze

SHAPES = {
  short_string: proc { X * 10 }, # @short_string
  middle_string: proc { X * 100 }, # @middle_string
  long_string: proc { X * 3000 }, # @long_string
  large_string: proc { X * 40_000 }, # @large_string
  grown_string: proc { s = String.new; i = 0; s << PIECE while (i += 1) < 40; s }, # @grown_string
  short_array: proc { |i| [i, i] }, # @short_array
  middle_array: proc { Array.new(20) }, # @middle_array
  long_array: proc { LONG + LONG }, # @long_array
  grown_array: proc { a = []; i = 0; a << i while (i += 1) < 100; a }, # @grown_array
  outgrown_array: proc { a = []; i = 0; a << i while (i += 1) < 400; a }, # @outgrown_array
  empty_hash: proc { {} }, # @empty_hash
  small_hash: proc { |i| { a: i, b: i, c: i } }, # @small_hash
  large_hash: proc { |i| { a: i, b: i, c: i, d: i, e: i, f: i, g: i, h: i, i: i, j: i, k: i, l: i } }, # @large_hash
  plain_object: proc { Object.new }, # @plain_object
  wide_object: proc { Wide.new }, # @wide_object
  struct: proc { Point.new }, # @struct
  data_from_calloc: proc { Random.new(1) } # @data_from_calloc
}.freeze

COUNT = 1000
KEPT = SHAPES.map { |name, shape| [name, Array.new(COUNT) { shape.call(0) }] }

# The collections move the transient heap's buffers to malloc() on a line of their own.
def fill
  KEPT.each do |name, objects|
    shape = SHAPES[name]
    COUNT.times { |i| objects[i] = shape.call(i) }
    GC.start # @collect
  end
end

$stdout.sync = true
fill
puts 'ready'
$stdin.gets
fill
sizes = ObjectSpace.respond_to?(:memsize_of) ? KEPT : []
puts sizes.map { |name, objects| "#{name}=#{objects.inject(0) { |sum, object| sum + ObjectSpace.memsize_of(object) }}" }.join(' ')
$stdin.gets
