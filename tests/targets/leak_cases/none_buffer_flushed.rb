# Not a leak, though reported as one of log shippers: a String grows for four seconds, and is then written and cleared.
class Shipper
  def initialize
    @buffer = +""
  end

  def log(line)
    @buffer << line << "\n"
    return if @buffer.bytesize < 400_000

    File.write(File::NULL, @buffer)
    @buffer.clear
  end
end

SHIPPER = Shipper.new
count = 0
loop do
  SHIPPER.log("request #{count} ".ljust(2_000, "."))
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
