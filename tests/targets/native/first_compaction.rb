# Threads call malloc without the GVL from deep stacks, through opendir, while the main thread
# compacts the heap for the first time. With "ractors", each of them is in a Ractor of its own.
DEPTH = 200
$VERBOSE = nil

garbage = (0..DEPTH).map do |level|
  body = level == DEPTH ? "(Dir.empty?('/usr') until done.call)" : "level#{level + 1}(done)"
  Object.class_eval("def level#{level}(done) = #{body}", "level#{level}.rb")
  Array.new(200) { Object.new }
end

def clock = Process.clock_gettime(Process::CLOCK_MONOTONIC)

finished = false
workers = Array.new(4) do
  next Thread.new { level0(-> { finished }) } unless ARGV.include?('ractors')

  Ractor.new(clock + 0.4) { |deadline| level0(-> { clock > deadline }) }
end
garbage.clear
sleep 0.1
if ARGV.include?('auto')
  GC.auto_compact = true
  GC.start
else
  GC.compact
end
sleep 0.02
finished = true
workers.each { _1.respond_to?(:take) ? _1.take : _1.join }
puts 'survived'
$stdout.flush
# Ruby 4.0 can crash by itself in coroutine_transfer() if it tears the VM down while an M:N thread ends.
exit!(0)
