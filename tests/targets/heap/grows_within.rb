# Two tables get all their keys at once, when it is told to begin. Then only their values grow.
LISTS = Hash.new { |table, key| table[key] = [] }
TEXTS = {}
$stdout.sync = true
puts 'ready'
$stdin.gets
100.times { |key| LISTS[key] && TEXTS[key] = String.new }
4.times { GC.start }
puts 'begun'
0.step do |count|
  LISTS[count % 100] << "event #{count}" # @list
  TEXTS[count % 100] << ('x' * 500) # @text
  sleep 0.002
end
