# frozen_string_literal: true

# Usage: ruby leaky.rb [SECONDS]
#
# A shop that prices orders for ten minutes, or as long as it is told. Most of what it allocates is
# garbage, and one cache leaks. It prints a single line, once it is running.

Order = Struct.new(:id, :country, :skus)
Quote = Struct.new(:summary, :cents)

class Catalog
  def initialize(size)
    @prices = (1..size).map { |number| ["SKU-#{number}", 199 + (number * 50)] }.to_h
  end

  def skus
    @prices.keys
  end

  def price(sku)
    @prices.fetch(sku)
  end
end

class Pricer
  TAX_RATES = { 'DE' => 0.19, 'FR' => 0.2, 'JP' => 0.1 }.freeze

  def initialize(catalog)
    @catalog = catalog
    @quotes = {}
  end

  # The leak: the order's id is in the key, so no entry is ever used again, or removed.
  def quote(order)
    key = "#{order.id}/#{order.country}"
    @quotes[key] ||= calculate(order)
  end

  private

  def calculate(order)
    net = order.skus.map { |sku| @catalog.price(sku) }.inject(:+)
    summary = "#{order.skus.size} items to #{order.country}"
    Quote.new(summary, (net * (1 + TAX_RATES.fetch(order.country))).round)
  end
end

class Shop
  def initialize(catalog)
    @pricer = Pricer.new(catalog)
  end

  def handle(request)
    order = parse(request)
    receipt(order, @pricer.quote(order))
  end

  private

  def parse(request)
    fields = request.split('&').map { |field| field.split('=') }.to_h
    Order.new(Integer(fields['id']), fields['country'], fields['skus'].split(','))
  end

  def receipt(order, quote)
    lines = order.skus.map { |sku| "1 x #{sku.downcase}" }
    lines.push(format('%s: %.2f', quote.summary, quote.cents / 100.0)).join("\n")
  end
end

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

closing_time = now + Float(ARGV.fetch(0, 600))
catalog = Catalog.new(40)
shop = Shop.new(catalog)
skus = catalog.skus
countries = Pricer::TAX_RATES.keys

puts "The shop is open, as process #{Process.pid}."
$stdout.flush

(1..Float::INFINITY).each do |id|
  shop.handle("id=#{id}&country=#{countries.sample}&skus=#{skus.sample(5).join(',')}")
  next unless (id % 50).zero?
  break if now > closing_time

  sleep 0.01
end
