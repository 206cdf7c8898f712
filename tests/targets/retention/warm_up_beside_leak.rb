# More large caches than a point of the timeline has sites fill and stop, and one small Array leaks.
$stdout.sync = true
KEPT = []
puts 'ready'
$stdin.gets
80.times { |i| eval('2000.times { KEPT << "x" * 100 }', binding, "cache#{i}.rb") }
GC.start
puts 'warm'
loop do
  5.times { KEPT << Object.new } # @leak
  GC.start(full_mark: false)
  sleep 0.05
end
