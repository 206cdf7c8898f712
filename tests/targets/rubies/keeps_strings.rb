# For each line of input it keeps 30,000 Strings, and drops as many.
KEPT = [String.new] # The first call interns the names of its keywords.

$stdout.sync = true
puts 'ready'
while $stdin.gets
  30_000.times do
    KEPT << String.new # @kept
    String.new # @dropped
  end
  GC.start
  puts 'done'
end
