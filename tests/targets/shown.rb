# For each line of input, does what it says and answers "done". It is what the tests of `top` watch.
class Churned; end
class Kept; end
class Leaked; end

KEPT = []

def make_churned
  Churned.new # @churned
end

def often(count) = count.times { make_churned }
def seldom(count) = count.times { make_churned }
def nested(depth) = depth.zero? ? KEPT << Kept.new : nested(depth - 1)

# Ten times as much garbage as it leaks.
def leak_steadily
  loop do
    20.times { KEPT << Leaked.new } # @leaked
    often(200)
    GC.start(full_mark: false)
    sleep 0.02
  end
end

def perform(command, count)
  case command
  when 'often' then often(count)
  when 'seldom' then seldom(count)
  when 'keep' then count.times { KEPT << Kept.new } # @kept
  when 'nest' then nested(count)
  when 'gc' then count.times { GC.start }
  when 'grow' then KEPT << ('x' * (count << 20))
  when 'leak' then Thread.new { leak_steadily }
  when 'sites' then (1..count).each { eval("#{1000 + _1}.times { Churned.new }", nil, 'site.rb', _1) }
  when 'long' then eval('module ActiveSupport; class Duration; end; end; KEPT << Array.new(9000) { ActiveSupport::Duration.new }',
                        TOPLEVEL_BINDING, '/gems/activesupport-7.2.2/lib/active_support/core_ext/numeric/conversions.rb', 12)
  when 'wide' then eval('KEPT << Array.new(9000) { Kept.new }', TOPLEVEL_BINDING, "/#{'語' * 30}/wide.rb", 1)
  when 'odd' then eval('5000.times { Churned.new }', nil, "\e[2J\e]0;owned\a日本.rb", 1)
  when 'fork' then fork { often($stdin.gets.to_i) && puts('child done') || sleep }
  else abort "unknown command: #{command}"
  end
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  perform(line.split[0], line.split[1].to_i)
  puts 'done'
end
