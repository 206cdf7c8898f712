# For each line of input, makes that many Widgets that it keeps and three times as many that it does
# not, all at one line. ARGV has paths in hexadecimal, each of which gets code that allocates.
class Widget; end

class Factory
  KEPT = []

  def make
    Widget.new # @make
  end

  def keep(count)
    count.times { KEPT << make }
  end

  def churn(count)
    count.times { make }
  end
end

paths = ARGV.map { |hex| [hex].pack('H*').force_encoding('UTF-8') }
File.write('/proc/self/comm', paths.first) unless paths.empty?
factory = Factory.new
STDOUT.sync = true
puts 'ready'
while (line = STDIN.gets)
  factory.churn(line.to_i * 3)
  factory.keep(line.to_i)
  paths.each { |path| eval('5.times { Object.new }', nil, path, 1) }
  GC.start
  puts 'done'
end
