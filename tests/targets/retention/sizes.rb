# Keeps objects of many sizes, a kind on each line, and answers with their bytes by line and class.
$stdout.sync = true
begin
  require 'objspace'
rescue LoadError
  nil
end

KEPT = Hash.new { |hash, line| hash[line] = [] }
COUNT = 300
NAMES = Array.new(100) { |i| :"@v#{i}" }
class Narrow < Struct.new(:a, :b); end
class Wide < Struct.new(*NAMES.map { |name| name[1..-1].to_sym }); end
class Plain; end
class Grown; end
class Tangled; end

def keep(line)
  COUNT.times { |i| KEPT[line] << yield(i) }
end

def with_variables(object, names)
  names.each { |name| object.instance_variable_set(name, 1) }
  object
end

def fill(hash, count)
  count.times { |key| hash[key] = key }
  hash
end

def build
  keep(__LINE__) { |i| 'x' * (i % 20) }
  keep(__LINE__) { |i| 'x' * (i * 7) }
  keep(__LINE__) { |i| String.new.tap { |text| i.times { text << 97 } } }
  keep(__LINE__) { |i| ('x' * (1000 + i)).dup }
  keep(__LINE__) { |i| ('x' * (1000 + i))[10..-1] }
  keep(__LINE__) { |i| Array.new(i % 4) }
  keep(__LINE__) { |i| Array.new(i) }
  keep(__LINE__) { |i| [].tap { |array| i.times { array << 1 } } }
  keep(__LINE__) { |i| Array.new(200 + i).dup }
  keep(__LINE__) { |i| Array.new(200 + i).tap(&:shift) }
  keep(__LINE__) { {} }
  keep(__LINE__) { |i| fill({}, i % 9) }
  keep(__LINE__) { |i| fill({}, i) }
  keep(__LINE__) { |i| fill({}.compare_by_identity, i % 20) }
  keep(__LINE__) { Narrow.new }
  keep(__LINE__) { Wide.new }
  keep(__LINE__) { with_variables(Plain.new, NAMES.first(2)) }
  keep(__LINE__) { |i| with_variables(Grown.new, NAMES.first(i / 3)) }
  keep(__LINE__) { |i| with_variables(Tangled.new, NAMES.rotate(i).first(30)) }
  keep(__LINE__) { |i| 1 << (64 + 40 * i) }
  3.times { GC.start }
end

def sizes
  return '' unless defined?(ObjectSpace.memsize_of)

  KEPT.map { |line, objects| [line, objects.map { |object| ObjectSpace.memsize_of(object) }.inject(:+)].join('=') }.join(' ')
end

puts 'ready'
$stdin.gets
build
puts sizes
$stdin.gets
