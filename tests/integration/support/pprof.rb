require 'stringio'
require 'zlib'

# Decodes a pprof profile, for tests that need no Go or that check what `go tool pprof` hides.
class Pprof
  # `frames` and `addresses` are innermost first, and `values` are by the name of the type.
  Sample = Struct.new(:frames, :addresses, :values, :labels)

  def initialize(gzipped)
    @fields = decode(Zlib.gunzip(gzipped))
    @strings = @fields[6].map { _1.force_encoding('UTF-8') }
  end

  def types = @types ||= @fields[1].map { @strings[decode(_1)[1].first] }
  def default_type = @strings[@fields[14].last]
  def comments = @fields[13].map { @strings[_1] }
  def time = Time.at(@fields[9].last / 1e9)
  def duration = @fields[10].last&./(1e9)

  def samples
    @samples ||= @fields[2].map do |bytes|
      sample = decode(bytes)
      places = varints(sample[1].join).map { locations.fetch(_1) }
      values = varints(sample[2].join).pack('Q*').unpack('q*')
      labels = sample[3].to_h { decode(_1).values_at(1, 2).map { |ids| @strings[ids.first] } }
      Sample.new(places.map(&:first), places.map(&:last), types.zip(values).to_h, labels)
    end
  end

  # Of the samples that have all these frames.
  def total(type, *frames) = samples.select { (frames - _1.frames).empty? }.sum { _1.values.fetch(type) }

  private

  def locations
    @locations ||= begin
      names = @fields[5].map { decode(_1) }.to_h { [_1[1].first, @strings[_1[2].first || 0]] }
      @fields[4].map { decode(_1) }.to_h { [_1[1].first, [names.fetch(decode(_1[4].first)[1].first), _1[3].first]] }
    end
  end

  def read_varint(input)
    byte = input.readbyte
    byte < 128 ? byte : (byte - 128) | (read_varint(input) << 7)
  end

  def varints(bytes)
    input = StringIO.new(bytes)
    [].tap { _1 << read_varint(input) until input.eof? }
  end

  # Each field's values, by its number. pprof has only varints and strings of bytes.
  def decode(bytes)
    input = StringIO.new(bytes)
    fields = Hash.new([].freeze)
    until input.eof?
      tag = read_varint(input)
      value = read_varint(input)
      (fields[tag >> 3] = fields.fetch(tag >> 3) { [] }) << (tag & 7 == 2 ? input.read(value) : value)
    end
    fields
  end
end
